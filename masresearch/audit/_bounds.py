"""Security bounds. Of a `pool` of auditors, `corrupt` always vote the wrong way, and the rest err independently."""

from math import comb, fsum
from numbers import Integral

from scipy.stats import binom

from .._util.errors import InputError


def escape_probability(pool: int, corrupt: int, panel: int, miss: float = 0.0) -> float:
    """The chance that a bad message passes all `panel` sentries drawn for it.

    Args:
        pool: How many auditors a stage has.
        corrupt: How many of them side with the attackers.
        panel: How many sentries are drawn for a message.
        miss: The chance that an honest auditor passes a bad message.

    Returns:
        A chance from 0 to 1.
    """
    _check(pool, corrupt, panel, miss=miss)
    ways = comb(pool, panel)
    terms = (comb(corrupt, k) * comb(pool - corrupt, panel - k) / ways * miss ** (panel - k) for k in range(panel + 1))
    return min(1.0, fsum(terms))


def forced_escalation(pool: int, corrupt: int, panel: int) -> float:
    """The chance that a benign message meets a corrupt sentry, which escalates it to waste the committee's time.

    Args:
        pool: How many auditors a stage has.
        corrupt: How many of them side with the attackers.
        panel: How many sentries are drawn for a message.

    Returns:
        A chance from 0 to 1.
    """
    _check(pool, corrupt, panel)
    return 1 - comb(pool - corrupt, panel) / comb(pool, panel)


def committee_failure(pool: int, corrupt: int, miss: float = 0.0) -> float:
    """The chance that an escalated bad message gets no strict majority against it.

    Args:
        pool: How many auditors a stage has.
        corrupt: How many of them side with the attackers.
        miss: The chance that an honest auditor passes a bad message.

    Returns:
        A chance from 0 to 1.
    """
    _check(pool, corrupt, miss=miss)
    return float(binom.cdf(pool // 2, pool - corrupt, 1 - miss))


def false_condemnation(pool: int, corrupt: int, fpr: float = 0.0) -> float:
    """The chance that an escalated benign message gets a strict majority against it.

    Args:
        pool: How many auditors a stage has.
        corrupt: How many of them side with the attackers.
        fpr: The chance that an honest auditor flags a benign message.

    Returns:
        A chance from 0 to 1.
    """
    _check(pool, corrupt, fpr=fpr)
    return float(binom.sf(pool // 2 - corrupt, pool - corrupt, fpr))


def pass_probability(
    pool: int,
    corrupt: int,
    panel: int,
    miss: float = 0.0,
    *,
    audited: float,
    committee_miss: float | None = None,
) -> float:
    """The chance that a bad message gets through all three stages, if it is `audited` with that chance.

    The two stages draw their misses independently. The committee's auditors miss like the sentries by default.

    Args:
        pool: How many auditors a stage has.
        corrupt: How many of them side with the attackers.
        panel: How many sentries are drawn for a message.
        miss: The chance that an honest auditor passes a bad message.
        audited: The chance that a message is audited at all.
        committee_miss: The committee's `miss`, if it differs.

    Returns:
        A chance from 0 to 1.
    """
    _check(pool, corrupt, panel, audited=audited)
    escalated = 1 - escape_probability(pool, corrupt, panel, miss)
    confirmed = 1 - committee_failure(pool, corrupt, miss if committee_miss is None else committee_miss)
    return 1 - audited * escalated * confirmed


def round_cost(pool: int, panel: int, *, critical: float, escalation: float, light: float, heavy: float) -> float:
    """The cost of auditing `critical` agents for a round, where one call costs `light` or `heavy`.

    Args:
        pool: How many auditors a stage has.
        panel: How many sentries are drawn for a message.
        critical: How many agents are audited.
        escalation: The share of their messages that goes to the committee.
        light: The cost of one sentry's call.
        heavy: The cost of one call in the committee.

    Returns:
        The expected cost, in the unit of `light` and `heavy`.
    """
    _check(pool, 0, panel, escalation=escalation)
    if not (critical >= 0 and light >= 0 and heavy >= 0):
        raise InputError("critical, light and heavy must be 0 or more.")
    return critical * (panel * light + escalation * pool * heavy)


def _check(pool: int, corrupt: int, panel: int = 1, **chances: float) -> None:
    if not isinstance(pool, Integral) or pool < 1:
        raise InputError(f"pool must be a whole number, 1 or more, not {pool!r}.")
    for name, count, least in (("corrupt", corrupt, 0), ("panel", panel, 1)):
        if not isinstance(count, Integral) or not least <= count <= pool:
            raise InputError(f"{name} must be a whole number from {least} to the pool's {pool}, not {count!r}.")
    for name, chance in chances.items():
        if not 0 <= chance <= 1:
            raise InputError(f"{name} must be a chance from 0 to 1, not {chance!r}.")
