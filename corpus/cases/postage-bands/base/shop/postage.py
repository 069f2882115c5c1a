def postage(grams):
    if grams <= 0:
        raise ValueError("a parcel must weigh something")
    if grams <= 100:
        return 150
    if grams <= 500:
        return 290
    if grams <= 2000:
        return 480
    raise ValueError("too heavy to post")
