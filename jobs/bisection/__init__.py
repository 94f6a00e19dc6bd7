"""From a range of commits to the culprit, in few builds."""
