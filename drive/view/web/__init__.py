"""The sources of the replay page. It is a package so that wheels hold them."""
