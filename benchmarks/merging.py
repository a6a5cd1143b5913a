"""How a pandas user completes rows: one merge for each pattern of erasures."""

import pandas as pd


def complete_by_merging(table: pd.DataFrame, cues: pd.DataFrame) -> pd.DataFrame:
    """The first match of each cue. It does less than cuemem, which also tells what all matches share."""
    cues = cues.reset_index(drop=True)
    parts = []
    for pattern, group in cues.groupby([cues[name].notna() for name in cues]):
        known = [name for name, is_known in zip(cues, pattern, strict=True) if is_known]
        merged = group[known].reset_index().merge(table, on=known)
        parts.append(merged.drop_duplicates("index").set_index("index"))
    return pd.concat(parts).reindex(cues.index)[list(table)]
