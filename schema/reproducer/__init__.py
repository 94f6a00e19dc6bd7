"""A folder that shows an event with nothing but the two compilers."""
