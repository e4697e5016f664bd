"""The one dual that every problem becomes, with its losses, its best intercepts and its presolve."""
