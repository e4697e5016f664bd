"""From any solver's point to bounds on the optimum. It sees only the dual, and believes nothing that a solver says."""
