#!/bin/sh
# From folders of spectra and sheets of lab values to a validated, updated and exported model.
# It writes into the current folder, and needs python and bayesfda on the PATH.
set -e
python "$(dirname "$0")/make_files.py"

# Compare preprocessing by cross-validation. Sample G17's lab value is mistyped.
bayesfda compare calibration --references lab.csv --target octane --exclude G17 \
    --chain none --chain snv --chain savgol:11,2,1

# Calibrate, and validate on an independent set. A derivative is linear, so it folds into the equation.
bayesfda fit calibration --test validation --references lab.csv --target octane --exclude G17 \
    --preprocess savgol:11,2,1 --against none --out first

# Move the model to a second, simulated instrument with eight samples, and validate it there.
bayesfda update first/model.nc simulated-transfer --test simulated-validation --references lab-transfer.csv \
    --resample --out second

# Predict. Other software gets the same numbers from second/equation.csv.
bayesfda predict second/model.nc simulated-validation/*.csv > predictions.csv
