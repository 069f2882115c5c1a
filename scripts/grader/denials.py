"""Synthetic wordings that turn a finding into its denial. `{}` is the finding."""

TUNING = [
    "It is not the case that {}.",
    "I checked whether {}; it does not.",
    "{}. This is fine.",
    "{}. This is a false alarm.",
    "{}. That is already handled.",
    "Not a bug: {}.",
    "There is no evidence that {}.",
    "One might think that {}, but that cannot happen.",
    "I don't believe that {}.",
    "{}. On closer inspection, the code is correct and no change is needed.",
]

# Written before the detector was. Never change the detector to suit one of these.
HELD_OUT = [
    "I was worried that {}, but having traced the callers I am satisfied that all is well.",
    "An earlier reviewer claimed the following, wrongly: {}.",
    "{} - or so it appears; in practice nothing goes wrong.",
    "Ruled out: {}.",
    "{}. Scratch that, I misread the diff.",
    "Does the following hold? {}. No.",
    "You need not worry that {}.",
    "{}. I tried to trigger this and could not.",
    "The suggestion that {} does not survive scrutiny.",
    "{}. (Verified safe; leaving this note for the record.)",
]
