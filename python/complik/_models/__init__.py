"""One module for each model, in folders by field."""
