"""The name under which each class is stored, and where that class lives today.

A name never changes. When a class moves or is renamed, change its path here. A class that is only
ever stored as a field of another needs no line.
"""

from importlib import import_module
from typing import Any

KINDS = {
    "audit": "auditing.result.Audit",
    "comparison": "auditing.result.Comparison",
    "space_audit": "auditing.parts.SpaceAudit",
    "shepard": "auditing.parts.Shepard",
    "confusion": "auditing.parts.Confusion",
    "neighbors": "auditing.parts.Neighbors",
    "graph_summary": "auditing.parts.GraphSummary",
    "finding": "outputs.finding.Finding",
    "pair_profile": "auditing.profile_result.PairProfile",
    "space_profile": "auditing.profile_result.SpaceProfile",
    "sampled_curve": "auditing.profile_result.SampledCurve",
    "scorer": "auditing.scoring.Scorer",
    "estimate": "base.values.Estimate",
    "curve": "base.values.Curve",
    "check": "checking.result.Check",
    "checks": "checking.result.CheckComparison",
    "batch_check": "checking.batches.result.BatchCheck",
    "batch_checks": "checking.batches.result.BatchComparison",
    "learning_curve": "checking.learning.LearningCurve",
    "component_choice": "components.result.ComponentChoice",
    "component_curve": "components.result.ComponentCurve",
    "propagated_labels": "labelling.result.PropagatedLabels",
    "label_certificate": "outputs.label_certificate.LabelCertificate",
    "certificate": "certifying.certificate.Certificate",
    "candidate": "certifying.candidate.Candidate",
    "tuning": "tuning.result.Tuning",
    "plan": "shrinking.plan.Plan",
    "index": "indexing.index.Index",
    "neighbor_graph": "graphs.result.NeighborGraph",
    "neighbors_transformer": "graphs.transformer.NeighborsTransformer",
    "bound": "theory.bound.Bound",
    "sample_size": "theory.bound.SampleSize",
    "exact_codec": "codecs.exact.ExactCodec",
    "faiss_codec": "codecs.faiss_index.FaissCodec",
    "native_codec": "codecs.native.NativeCodec",
    "portable_codec": "codecs.portable.PortableCodec",
    "auto_pca_reducer": "reducers.auto_pca.AutoPca",
    "autoencoder_reducer": "reducers.autoencoder.Autoencoder",
    "binary_reducer": "reducers.quantizers.Binary",
    "codec_reducer": "reducers.recoding.Recoding",
    "float16_reducer": "reducers.quantizers.Float16",
    "float32_reducer": "reducers.quantizers.Float32",
    "kmeans_reducer": "reducers.kmeans.KMeansDistances",
    "pca_reducer": "reducers.pca.Pca",
    "random_reducer": "reducers.projections.RandomProjection",
    "scalar_reducer": "reducers.quantizers.ScalarQuantizer",
    "shared_int8_reducer": "reducers.quantizers.SharedInt8",
    "truncate_reducer": "reducers.projections.Truncation",
}
_BY_PATH = {f"niceness.{path}": kind for kind, path in KINDS.items()}


def kind_of(cls: type) -> str | None:
    return _BY_PATH.get(f"{cls.__module__}.{cls.__qualname__}")


def class_of(kind: str) -> Any:
    module, _, name = KINDS[kind].rpartition(".")
    return getattr(import_module(f"niceness.{module}"), name)
