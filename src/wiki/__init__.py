"""Wikipedia as a source of word categories and sentence topics."""
