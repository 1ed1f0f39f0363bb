from splicewood.pyx.profile_dp import ProfileDP

class Pricing(ProfileDP):
    is_exact: bool
    violation_bound: float
    def run(self, beam_width: int) -> None: ...
