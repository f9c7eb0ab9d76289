"""Steps that put columns on another scale or in other terms."""
