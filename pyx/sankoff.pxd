"""Bit-parallel Sankoff parsimony with unit costs (Sankoff 1975).

Each exon has one bit, its slot, in a row of `words` words. A *state set* is `planes` such rows: plane 0 for "excluded",
plane 1 + i for variant i. A *profile* is `levels` state sets: level l holds the states whose cost exceeds the exon's
minimum by more than l changes. One level suffices except among the children of a polytomy (Hartigan 1973).
"""

from libc.stdint cimport uint64_t

cdef extern from *:
    """
    #include <bitset>
    static inline int splicewood_popcount(uint64_t word) { return (int)std::bitset<64>(word).count(); }
    """
    int popcount "splicewood_popcount"(uint64_t word) noexcept nogil

cdef struct ProfileShape:
    int planes  # bit planes per state set
    int words  # 64-bit words per plane
    int size  # planes * words


cdef inline int count_conflicts(ProfileShape shape, const uint64_t* allowed, const uint64_t* profile,
                                const uint64_t* child) noexcept nogil:
    """Count the exons for which no state is optimal in both `profile` and the lifted profile `child`."""
    cdef int word, plane, offset, count = 0
    cdef uint64_t present, intersection
    for word in range(shape.words):
        present = intersection = 0
        for plane in range(shape.planes):
            offset = plane * shape.words + word
            present |= allowed[offset]
            intersection |= allowed[offset] & ~(profile[offset] | child[offset])
        count += popcount(present & ~intersection)
    return count


cdef inline void join_profiles(ProfileShape shape, const uint64_t* allowed, const uint64_t* profile, int levels,
                               const uint64_t* child, uint64_t* joined, int joined_levels) noexcept nogil:
    """Write the sum of `profile` and the lifted profile `child` to `joined`, which may alias `profile`."""
    cdef int word, plane, level, offset
    cdef uint64_t intersection, current, next_level, level_sum, next_level_sum
    for word in range(shape.words):
        intersection = 0
        for plane in range(shape.planes):
            offset = plane * shape.words + word
            intersection |= allowed[offset] & ~(profile[offset] | child[offset])
        for plane in range(shape.planes):
            offset = plane * shape.words + word
            current = profile[offset]
            level_sum = current | child[offset]
            for level in range(joined_levels):
                next_level = profile[offset + (level + 1) * shape.size] if level + 1 < levels else 0
                next_level_sum = next_level | (current & child[offset])
                # A conflict raises the exon's minimum cost by 1, so every state moves down one level.
                joined[offset + level * shape.size] = (level_sum & intersection) | (next_level_sum & ~intersection)
                current, level_sum = next_level, next_level_sum


cdef inline int lift_profile(ProfileShape shape, const uint64_t* allowed, const uint64_t* charged,
                             const uint64_t* profile,
                             uint64_t* lifted) noexcept nogil:
    """Propagate `profile` along its branch into `lifted`. Return the changes incurred under every parent state."""
    cdef int word, plane, offset, count = 0
    cdef uint64_t is_charged, unchanged
    for word in range(shape.words):
        is_charged = unchanged = 0
        for plane in range(shape.planes):
            offset = plane * shape.words + word
            is_charged |= charged[offset]
            unchanged |= charged[offset] & allowed[offset] & ~profile[offset]
        count += popcount(is_charged & ~unchanged)
        for plane in range(shape.planes):
            offset = plane * shape.words + word
            lifted[offset] = charged[offset] & unchanged & (profile[offset] | ~allowed[offset])
    return count


cdef inline int count_excess_changes(ProfileShape shape, int levels, const uint64_t* profile,
                                     const uint64_t* other) noexcept nogil:
    """Return an upper bound on the extra changes that `profile` incurs relative to `other`, in any tree."""
    cdef int level, word, plane, offset, count = 0
    cdef uint64_t excess
    if shape.size == 2 and levels == 1:  # fast path for the common shape, in the innermost loop
        return popcount((profile[0] & ~other[0]) | (profile[1] & ~other[1]))
    for level in range(levels):
        for word in range(shape.words):
            excess = 0
            for plane in range(shape.planes):
                offset = level * shape.size + plane * shape.words + word
                excess |= profile[offset] & ~other[offset]
            count += popcount(excess)
    return count


cdef inline void backtrack_states(ProfileShape shape, const uint64_t* allowed, const uint64_t* charged,
                                  const uint64_t* profile,
                                  const uint64_t* parent_states, uint64_t* states) noexcept nogil:
    """Run one step of Hartigan's top-down pass. `profile` has two levels.

    `parent_states` (input) and `states` (output) are two state sets each: the selected reconstruction, and the union of
    all most parsimonious ones. At the root of a tree, `charged` is empty.
    """
    cdef int word, plane, offset
    cdef uint64_t best, selected, possible, in_parent, is_charged, unchanged, suboptimal
    for word in range(shape.words):
        in_parent = is_charged = unchanged = suboptimal = 0
        for plane in range(shape.planes):
            offset = plane * shape.words + word
            in_parent |= charged[offset] & parent_states[offset]
            is_charged |= charged[offset]
        for plane in range(shape.planes):
            offset = plane * shape.words + word
            best = allowed[offset] & ~profile[offset]
            # An exon gained on this branch has no parent slot: `charged` then holds its only state, "excluded".
            selected = charged[offset] & (parent_states[offset] | ~in_parent)
            possible = charged[offset] & (parent_states[shape.size + offset] | ~in_parent)
            states[offset] = best & selected
            states[shape.size + offset] = allowed[offset] & ~profile[shape.size + offset] & possible
            unchanged |= states[offset]
            suboptimal |= possible & ~best
        for plane in range(shape.planes):
            offset = plane * shape.words + word
            best = allowed[offset] & ~profile[offset]
            states[offset] |= best & ~unchanged
            unchanged |= best
            states[shape.size + offset] |= best & (suboptimal | ~is_charged)
