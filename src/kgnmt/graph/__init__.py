"""Knowledge graphs: reading them, finding their entities in text, and embedding them."""
