"""The sources of the report page. It is a package so that wheels hold them."""
