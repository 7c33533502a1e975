"""The jobs of a study: fitting designs and scoring trials."""
