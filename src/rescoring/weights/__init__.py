"""Feature weights, in this project's file and in decoders' own."""
