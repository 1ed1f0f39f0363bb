"""Dual stabilisation: approximate central duals by entropic regularisation, much faster than an LP solve.

An edge has flow exp(-reduced cost / temperature), and the rows are rescaled in turn until they balance (Sinkhorn &
Knopp 1967). These duals only select the initial columns; no bound depends on them.
"""

import numpy as np

from libc.math cimport INFINITY, exp, log, sqrt
from libcpp.vector cimport vector

from splicewood.pyx.cancellation cimport CancelToken, make_cancel_token, should_stop
from splicewood.pyx.network cimport NONE, OUT, ROW_FIELD_COUNT, Edge, Network

cdef double MAX_EXPONENT = 150, MAX_FACTOR = 1e6
cdef double SLACK_FLOW = 0.01  # free outflow of each state, so that a state without outgoing edges has a finite dual
cdef double OVER_RELAXATION = 1.7  # applied once a row is nearly balanced


cdef class DualStabiliser:
    """Sinkhorn iterations, warm-started from the previous duals as the network grows."""

    cdef Network network
    cdef bint link
    cdef object job
    cdef CancelToken token
    cdef double birth, death, change
    cdef vector[double] duals  # (rows + 1,) index 0 is a sentinel for NONE
    cdef size_t edge_count
    cdef vector[double] flow  # (edges,)
    cdef vector[int] order  # (rows,) in topological order
    cdef vector[int] starts  # CSR offsets: row r has outgoing edges from starts[2r], and incoming from starts[2r + 1]
    cdef vector[int] incident  # edge indices

    def __init__(self, Network network, costs, bint link, job, initial_duals=None):
        self.network, self.link, self.job, self.token = network, link, job, make_cancel_token(job)
        self.birth, self.death, self.change = costs
        if initial_duals is None:
            self.duals.assign(network.row_count + 1, 0)
            self.edge_count = network.edge_list.size()
        else:  # of the transcripts and links; the first run derives those of the states
            self.duals = [0, *initial_duals]

    def run(self, double temperature, int pass_count):
        """Run `pass_count` more iterations at `temperature`, and return the dual of each row."""
        with nogil:
            self._initialise_new_duals()
            self._build_incidence()
            self._balance_rows(temperature, pass_count)
        return np.array(<double[:self.duals.size()]>self.duals.data())[1:]

    cdef double _compute_profit(self, Edge edge) noexcept nogil:
        """Return the duals of the inputs and links of `edge`, minus its cost."""
        cdef double* duals = self.duals.data() + 1
        return (duals[edge.left] + duals[edge.right] + duals[edge.left_link] + duals[edge.right_link]
                - self.birth * (edge.out == NONE) - self.death * edge.deaths - self.change * edge.changes)

    cdef int _initialise_new_duals(self) except -1 nogil:
        cdef int old_row_count = self.duals.size() - 1
        cdef size_t index
        cdef Edge edge
        self.duals.resize(self.network.row_count + 1, -INFINITY)
        for index in range(self.edge_count, self.network.edge_list.size()):  # a state's first edge precedes its uses
            edge = self.network.edge_list[index]
            if edge.out >= old_row_count:
                self.duals[edge.out + 1] = max(self.duals[edge.out + 1], self._compute_profit(edge))
        self.edge_count = self.network.edge_list.size()
        return 0

    cdef int _build_incidence(self) except -1 nogil:
        cdef int row_count = self.network.row_count, index, field, row, step
        cdef const int* fields
        self.order.clear()
        for row in range(self.network.encoding.transcript_count + self.network.encoding.link_count):
            self.order.push_back(row)
        for step in range(self.network.encoding.gene_count):
            for row in self.network.step_rows[step]:
                self.order.push_back(row)
        self.starts.assign(2 * row_count + 2, 0)
        for index in range(<int>self.edge_count):
            fields = <const int*>&self.network.edge_list[index]
            for field in range(ROW_FIELD_COUNT):
                if fields[field] != NONE:
                    self.starts[2 * fields[field] + (field == OUT) + 2] += 1
        for row in range(2 * row_count + 1):
            self.starts[row + 1] += self.starts[row]
        self.incident.resize(self.starts.back())
        for index in range(<int>self.edge_count):
            fields = <const int*>&self.network.edge_list[index]
            for field in range(ROW_FIELD_COUNT):
                if fields[field] != NONE:
                    row = 2 * fields[field] + (field == OUT) + 1
                    self.incident[self.starts[row]] = index
                    self.starts[row] += 1
        return 0

    cdef int _balance_rows(self, double temperature, int pass_count) except -1 nogil:
        cdef int row_count = self.network.row_count, transcript_count = self.network.encoding.transcript_count
        cdef int first_state = transcript_count + self.network.encoding.link_count, iteration, position, row, offset
        cdef vector[double] scale = vector[double](row_count, 1), min_scale = vector[double](first_state, 0)
        cdef double outflow, inflow, factor, exponent
        cdef Edge edge
        self.flow.clear()
        for edge in self.network.edge_list:
            exponent = (self._compute_profit(edge) - self.duals[edge.out + 1]) / temperature
            self.flow.push_back(exp(max(-MAX_EXPONENT, min(MAX_EXPONENT, exponent))))
        for row in range(transcript_count, first_state):  # link duals must be non-negative
            min_scale[row] = exp(-min(MAX_EXPONENT, self.duals[row + 1] / temperature))
        cdef double* flow = self.flow.data()
        cdef const int* incident = self.incident.data()
        cdef const int* starts = self.starts.data()
        for iteration in range(pass_count):
            if should_stop(&self.token):
                break
            for position in range(row_count):
                row = self.order[row_count - 1 - position if iteration % 2 else position]
                outflow = inflow = 1e-300
                for offset in range(starts[2 * row], starts[2 * row + 1]):
                    outflow += flow[incident[offset]]
                for offset in range(starts[2 * row + 1], starts[2 * row + 2]):
                    inflow += flow[incident[offset]]
                if row < first_state:
                    factor = (self.link or row < transcript_count) / outflow
                else:  # inflow / factor = outflow * factor + SLACK_FLOW
                    factor = 2 * inflow / (SLACK_FLOW + sqrt(SLACK_FLOW * SLACK_FLOW + 4 * inflow * outflow))
                if iteration > 2 and 0.5 < factor < 2:
                    factor = 1 + (factor - 1) * OVER_RELAXATION if factor > 1 else (
                        factor / (factor + (1 - factor) * OVER_RELAXATION))
                factor = max(1 / MAX_FACTOR, min(MAX_FACTOR, factor))
                if transcript_count <= row < first_state:
                    factor = max(factor, min_scale[row] / scale[row])
                if not 1e-100 < scale[row] * factor < 1e100:
                    continue
                scale[row] *= factor
                for offset in range(starts[2 * row], starts[2 * row + 1]):
                    flow[incident[offset]] *= factor
                factor = 1 / factor
                for offset in range(starts[2 * row + 1], starts[2 * row + 2]):
                    flow[incident[offset]] *= factor
        for row in range(row_count):
            self.duals[row + 1] += temperature * log(scale[row])
        return 0
