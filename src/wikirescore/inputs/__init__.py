"""From what a user names to checked lists, references and scorers."""
