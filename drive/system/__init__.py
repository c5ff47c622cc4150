"""Files, the terminal and format versions, as every other folder uses them."""
