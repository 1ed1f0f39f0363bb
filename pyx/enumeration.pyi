from splicewood.pyx.profile_dp import ProfileDP

class Enumeration(ProfileDP):
    def run(self, margin: float) -> None: ...
