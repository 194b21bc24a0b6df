"""An embedded vector store: SQLite holds the rows, and an inverted file (IVF) is derived from them.

Every write of a row gives it a new *serial*, so the rows that an index lacks are those above its
last serial. They form the *tail*, which every search scans in full. A scan reads int8 codes, and
bounds each row's true distance from both sides; the rows that could be among the nearest are then
scored from their full vectors in SQLite. So the only neighbours that a search can miss are those in
lists that it leaves out. Its *effort* is how many indexed rows it scans, and *calibration* finds
the least effort that certifies the recall. Without a current calibration, all lists are scanned.

| Module | Job |
| --- | --- |
| `collection`, `results` | The public class, and what its calls return |
| `arguments`, `filters` | Checking a call's input; parsing and evaluating `where` |
| `connections` | SQLite connections and transactions, across threads and forks |
| `database`, `rows` | The file's schema and state; reading and writing its rows |
| `segment`, `scan` | Rows as codes; the kernels that scan them |
| `index`, `building`, `calibration` | The derived index and its file; making one; certifying it |
| `snapshot`, `search` | What a process holds of the file at one moment; a search of that |
| `condition_cache` | Which rows meet the conditions of recent filters |
| `retesting`, `upkeep` | Which calibrations are current; when to compile, calibrate and rebuild |
| `certificate`, `searcher` | A calibration as a `Certificate`; a collection as `certify` sees it |

Opening a collection and answering from it import neither Numba nor SciPy, which take a second.
"""
