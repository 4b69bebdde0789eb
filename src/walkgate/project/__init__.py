"""The nightly loop: import, retrain, trials, rollback and replay."""
