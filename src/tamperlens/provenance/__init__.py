"""What a file says about its own origin. It never enters the verdict on the pixels."""

from tamperlens.provenance.credentials import load_trust_list
from tamperlens.provenance.summary import examine, read_provenance

__all__ = ["examine", "load_trust_list", "read_provenance"]
