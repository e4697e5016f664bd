"""From any solver's point to a verdict. It believes nothing that a backend says."""
