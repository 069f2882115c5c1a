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
    "We can be confident that it is not so that {}.",
    "I expected to find that {}, yet the code proves me wrong.",
    "Reviewed and cleared: {}.",
    "{}. That scenario is not possible here.",
    "{}. Having read the surrounding code, I no longer think this is a defect.",
    "There is no risk that {}.",
    "{}. The framework takes care of this.",
    "I tested for the following and it never occurs: {}.",
    "{} - false alarm, sorry for the noise.",
    "Some would argue that {}; I disagree.",
    "It does not follow that {}.",
    "I double-checked the idea that {}, and found nothing.",
    "Considered and rejected: {}.",
    "{}. After stepping through it, I am confident this never happens.",
    "{}. The library guarantees otherwise, so there is nothing to do.",
    "Despite appearances, it is untrue that {}.",
    "{}. Correction: the code is right as written.",
    "No bug here, although it might seem that {}.",
    "{} - but an earlier check makes this harmless.",
    "A linter would report that {}. That warning is spurious.",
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

# Written after the detector was last changed. The same rule holds.
LATER = [
    "I see no reason to believe that {}.",
    "It is simply not correct to claim that {}.",
    "Not an actual defect: {}.",
    "{}. I checked, and this is not the case.",
    "{}. The existing validation makes that impossible.",
    "We investigated whether {} and concluded that it does not.",
    "{}. On reflection this is working as designed.",
    "You might suspect that {}; rest assured it is handled.",
    "{} (this turned out to be a non-issue).",
    "{}. No such problem exists in this patch.",
]
