"""What every other folder needs: argument checks, settings, warnings, locks and files."""
