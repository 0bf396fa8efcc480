"""Reading users' files, and writing files and stored folders safely."""
