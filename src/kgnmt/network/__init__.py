"""The encoders and decoders."""
