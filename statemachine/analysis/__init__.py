"""Questions about a definition: warnings, proofs, scenarios, differences and exchange."""
