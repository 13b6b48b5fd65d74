"""One stored measurement of one model on one data set, with a row for each example."""
