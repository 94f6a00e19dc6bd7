"""Takes a cell on from its IR or assembly to a binary, to see that one can be made."""
