"""An interpreter of PTX, which checks results where there is no GPU."""
