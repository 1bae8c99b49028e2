from alzlearn.studies.verdicts import claimed_gains as claimed_gains
