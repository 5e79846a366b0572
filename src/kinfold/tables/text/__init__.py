"""Cut text into cells, and find the table among the lines of a file or a sheet."""
