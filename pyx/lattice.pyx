"""Enumeration and sampling of the integer points of a face of the flow polytope, from one known point."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport abs
from libcpp.vector cimport vector

from splicewood.pyx.cancellation cimport CancelToken, make_cancel_token, should_stop
from splicewood.pyx.network cimport NONE, OUT, ROW_FIELD_COUNT
from splicewood.pyx.rng cimport draw_integer

cdef enum:
    MOVES_PER_STEP = 40  # moves attempted per step of a random walk

cdef struct Entry:
    int index  # of a row or a column
    int sign

cdef struct Decision:  # a branching decision: first the column moves; after backtracking, that move is forbidden
    int column, direction
    int old_bound
    int cursor
    bint is_forbidden


cdef class Lattice:
    """Columns lie in [`lower`, `upper`]. A row's sum may decrease by `slack`, and increase if `may_increase`.

    The backtracking search decrements one column, then repairs the violated row with the fewest repair moves
    (first-fail, Haralick & Elliott 1980) until no row is violated. Its time depends on the distance between points,
    not on the size of the forest.
    """

    cdef vector[vector[Entry]] column_entries, row_entries
    cdef vector[int] flow, lower, upper, slack
    cdef vector[char] may_increase
    cdef vector[int] residual  # (rows,) each sum minus its value at the known point
    cdef vector[int] violated_rows  # row indices
    cdef vector[int] violation_index  # (rows,) index into `violated_rows`, or NONE
    cdef vector[Decision] trail
    cdef vector[int] component
    cdef int cursor  # columns of the component before this index cannot decrease
    cdef uint64_t seed
    cdef object job
    cdef CancelToken token
    cdef readonly int64_t move_count  # cumulative over all calls

    def __init__(self, const int32_t[:, :] entries, flow, lower, upper, slack, may_increase, job):
        self.flow, self.lower, self.upper, self.slack, self.may_increase = flow, lower, upper, slack, may_increase
        self.job, self.token = job, make_cancel_token(job)
        self.column_entries.resize(self.flow.size())
        self.row_entries.resize(self.slack.size())
        self.residual.assign(self.slack.size(), 0)
        self.violation_index.assign(self.slack.size(), NONE)
        cdef int column, entry, row
        with nogil:
            _presolve_lattice(self, entries)
            for column in range(entries.shape[0]):
                for entry in range(ROW_FIELD_COUNT if self.lower[column] < self.upper[column] else 0):
                    row = entries[column, entry]
                    if row != NONE and self.slack[row] != NONE:
                        self.column_entries[column].push_back(Entry(row, -1 if entry == OUT else 1))
                        self.row_entries[row].push_back(Entry(column, -1 if entry == OUT else 1))

    def find_components(self):
        """Return the connected components of the non-fixed columns."""
        cdef vector[char] visited = vector[char](self.flow.size(), False)
        cdef vector[char] row_visited = vector[char](self.slack.size(), False)
        cdef vector[int] component
        cdef Entry row, other
        cdef int start
        cdef size_t position
        components = []
        for start in range(<int>self.flow.size()):
            if visited[start] or self.column_entries[start].empty():
                continue
            component.assign(1, start)
            visited[start], position = True, 0
            while position < component.size():
                for row in self.column_entries[component[position]]:
                    if not row_visited[row.index]:
                        row_visited[row.index] = True
                        for other in self.row_entries[row.index]:
                            if not visited[other.index]:
                                visited[other.index] = True
                                component.push_back(other.index)
                position += 1
            components.append(np.array(<int[:component.size()]>component.data(), np.int32))
        return components

    def enumerate_points(self, component, size_t max_points, int64_t max_moves):
        """Return up to `max_points` points of `component`, the known point first, and whether there are no others."""
        self.component, self.cursor = component, 0
        cdef vector[int] points
        cdef int64_t limit = self.move_count + max_moves
        cdef bint exhausted
        with nogil:
            self._record_point(points)
            while points.size() <= max_points * self.component.size() and self._find_next_point(limit):
                self._record_point(points)
            exhausted = self.trail.empty() and self.move_count < limit and not should_stop(&self.token)
            self._unwind_trail(False)
        return self._to_array(points)[:max_points], exhausted

    def sample_points(self, component, int point_count, int64_t max_moves, uint64_t seed):
        """Return `point_count` points of a random walk, `max_moves` moves apart. The last becomes the known point."""
        self.component, self.seed, self.cursor = component, seed, len(component)
        cdef vector[int] points
        cdef int _point, column
        cdef int64_t limit
        with nogil:
            for _point in range(point_count):
                limit = self.move_count + max_moves
                while self.move_count < limit and not should_stop(&self.token):
                    column = self.component[draw_integer(&self.seed, self.component.size())]
                    self._push_move(column, -1 if self.flow[column] > self.lower[column] else 1)
                    self._unwind_trail(self._find_next_point(self.move_count + MOVES_PER_STEP))
                self._record_point(points)
        return self._to_array(points)

    cdef object _to_array(self, vector[int]& points):
        return np.array(<int[:points.size()]>points.data(), np.int32).reshape(-1, self.component.size())

    cdef int _record_point(self, vector[int]& points) except -1 nogil:
        cdef int column
        for column in self.component:
            points.push_back(self.flow[column])
        return 0

    cdef int _find_next_point(self, int64_t limit) except -1 nogil:
        """Advance to the next point. Return False if there is none, or if `move_count` reaches `limit`."""
        while self.move_count < limit and not (self.move_count % 4096 == 0 and should_stop(&self.token)):
            if self._decrement_next_column() if self.violated_rows.empty() else self._repair_row():
                if self.violated_rows.empty():
                    return True
            elif not self._backtrack():
                break
        return False

    cdef int _decrement_next_column(self) except -1 nogil:
        """Decrement the next column that allows it: every other point has less flow on some edge."""
        cdef int column
        while self.cursor < <int>self.component.size():
            column = self.component[self.cursor]
            if self.flow[column] > self.lower[column]:
                self._push_move(column, -1)
                return True
            self.cursor += 1
        return False

    cdef int _repair_row(self) except -1 nogil:
        cdef int row, selected_row = NONE, option_count, min_option_count = 1 << 30, direction, penalty
        cdef int min_penalty = 1 << 30
        cdef Entry entry, other, best = Entry(NONE, 0)
        for row in self.violated_rows:
            option_count = 0
            for entry in self.row_entries[row]:
                option_count += self._can_move(entry.index, -entry.sign if self.residual[row] > 0 else entry.sign)
                if option_count >= min_option_count:
                    break
            if option_count < min_option_count:
                selected_row, min_option_count = row, option_count
                if option_count <= 1:
                    break
        if min_option_count == 0:
            return False
        for entry in self.row_entries[selected_row]:
            direction = -entry.sign if self.residual[selected_row] > 0 else entry.sign
            if self._can_move(entry.index, direction):
                penalty = draw_integer(&self.seed, 256)
                for other in self.column_entries[entry.index]:
                    penalty += 256 * (self._compute_violation(other.index, direction * other.sign)
                                      - self._compute_violation(other.index, 0))
                if penalty < min_penalty:
                    min_penalty, best = penalty, Entry(entry.index, direction)
        self._push_move(best.index, best.sign)
        return True

    cdef int _push_move(self, int column, int direction) except -1 nogil:
        cdef int* trailing_bound = &self.lower[column] if direction > 0 else &self.upper[column]
        self.trail.push_back(Decision(column, direction, trailing_bound[0], self.cursor, False))
        self._apply_move(column, direction)
        trailing_bound[0] = self.flow[column]
        self.move_count += 1
        return 0

    cdef int _backtrack(self) except -1 nogil:
        """Undo the last move and forbid it. Return False if no move remains."""
        cdef Decision decision
        cdef int* leading_bound
        while not self.trail.empty():
            decision = self._pop_decision(False)
            if not decision.is_forbidden:
                leading_bound = &self.upper[decision.column] if decision.direction > 0 else &self.lower[decision.column]
                self.trail.push_back(
                    Decision(decision.column, decision.direction, leading_bound[0], decision.cursor, True))
                leading_bound[0], self.cursor = self.flow[decision.column], decision.cursor
                return True
        return False

    cdef Decision _pop_decision(self, bint keep_move) noexcept nogil:
        cdef Decision decision = self.trail.back()
        self.trail.pop_back()
        if (decision.direction > 0) == decision.is_forbidden:
            self.upper[decision.column] = decision.old_bound
        else:
            self.lower[decision.column] = decision.old_bound
        if not (decision.is_forbidden or keep_move):
            self._apply_move(decision.column, -decision.direction)
        return decision

    cdef void _unwind_trail(self, bint keep_moves) noexcept nogil:
        while not self.trail.empty():
            self._pop_decision(keep_moves)

    cdef void _apply_move(self, int column, int direction) noexcept nogil:
        cdef Entry entry
        cdef int row
        self.flow[column] += direction
        for entry in self.column_entries[column]:
            row = entry.index
            self.residual[row] += direction * entry.sign
            if self._compute_violation(row, 0):
                if self.violation_index[row] == NONE:
                    self.violation_index[row] = self.violated_rows.size()
                    self.violated_rows.push_back(row)
            elif self.violation_index[row] != NONE:
                self.violation_index[self.violated_rows.back()] = self.violation_index[row]
                self.violated_rows[self.violation_index[row]] = self.violated_rows.back()
                self.violated_rows.pop_back()
                self.violation_index[row] = NONE

    cdef inline int _compute_violation(self, int row, int extra) noexcept nogil:
        cdef int residual = self.residual[row] + extra
        return max(0, -residual - self.slack[row]) if self.may_increase[row] else abs(residual)

    cdef inline bint _can_move(self, int column, int direction) noexcept nogil:
        return self.flow[column] < self.upper[column] if direction > 0 else self.flow[column] > self.lower[column]


cdef int _presolve_lattice(Lattice lattice, const int32_t[:, :] entries) except -1 nogil:
    """Fix each column that is alone in an equality row, and set `slack` to NONE for redundant rows."""
    cdef int row_count = lattice.slack.size(), column, entry, row
    cdef vector[int] column_counts = vector[int](row_count, 0), column_xor = vector[int](row_count, 0)
    cdef vector[int] max_decrease = vector[int](row_count, 0)
    cdef vector[int] stack
    for column in range(entries.shape[0]):
        for entry in range(ROW_FIELD_COUNT if lattice.lower[column] < lattice.upper[column] else 0):
            row = entries[column, entry]
            if row != NONE:
                column_counts[row] += 1
                column_xor[row] ^= column  # equals the remaining column when the count is 1
                max_decrease[row] += lattice.flow[column] - lattice.lower[column]
    for row in range(row_count):
        stack.push_back(row)
    while not stack.empty():
        row = stack.back()
        stack.pop_back()
        if column_counts[row] != 1 or lattice.may_increase[row]:
            continue
        column = column_xor[row]
        for entry in range(ROW_FIELD_COUNT):
            row = entries[column, entry]
            if row != NONE:
                column_counts[row] -= 1
                column_xor[row] ^= column
                max_decrease[row] -= lattice.flow[column] - lattice.lower[column]
                stack.push_back(row)
        lattice.lower[column] = lattice.upper[column] = lattice.flow[column]
    for row in range(row_count):
        if lattice.may_increase[row] and max_decrease[row] <= lattice.slack[row]:
            lattice.slack[row] = NONE
    return 0
