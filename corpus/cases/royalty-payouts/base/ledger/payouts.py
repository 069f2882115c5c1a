from ledger.session import Session
from ledger.shares import split


def pay(db, source, cents, weights):
    shares = split(cents, weights)
    session = Session(db)
    if session.balance(source) < cents:
        raise ValueError("insufficient funds")
    session.add(source, -cents)
    for payee, amount in shares:
        session.add(payee, amount)
    session.emit("paid", source, cents)
    session.commit()
