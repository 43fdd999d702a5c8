"""An ensemble of linear and Gaussian-process members, each with a closed-form posterior."""
