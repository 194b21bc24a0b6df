"""Every target, by its name in arguments, certificates and JSON."""

from niceness.certifying.targets.accuracy import ACCURACY_LOSS
from niceness.certifying.targets.ndcg import NDCG_LOSS
from niceness.certifying.targets.recall import RECALL

TARGETS = {"recall": RECALL, "accuracy_loss": ACCURACY_LOSS, "ndcg_loss": NDCG_LOSS}
