"""Decision trees and boosted trees, for classes and for numbers."""
