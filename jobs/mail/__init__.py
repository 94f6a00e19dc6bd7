"""Alert mail: who hears what, how it reads, and its delivery."""
