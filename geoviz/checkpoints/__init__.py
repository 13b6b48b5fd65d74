"""Reading strangers' files safely, and recognising the network in them."""
