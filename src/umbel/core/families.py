"""Names of the covariance families, for options and reports as well as for the mixture itself."""

FAMILIES = {
    "EII": "round, equal in size",
    "VII": "round",
    "EEI": "axis-aligned, all alike",
    "VEI": "axis-aligned, equal in shape",
    "EVI": "axis-aligned, equal in volume",
    "VVI": "axis-aligned",
    "EEE": "ellipsoidal, all alike",
    "VEE": "ellipsoidal, equal in shape and orientation",
    "EVE": "ellipsoidal, equal in volume and orientation",
    "VVE": "ellipsoidal, equal in orientation",
    "EEV": "ellipsoidal, equal in volume and shape",
    "VEV": "ellipsoidal, equal in shape",
    "EVV": "ellipsoidal, equal in volume",
    "VVV": "ellipsoidal, each its own",
}

PLAIN_NAMES = {"full": "VVV", "tied": "EEE", "diag": "VVI", "diagonal": "VVI", "spherical": "VII"}
