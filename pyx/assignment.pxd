"""Minimum-cost bipartite matching on a sparse graph, by shortest augmenting paths (Jonker & Volgenant 1987)."""

from libc.math cimport INFINITY
from libcpp.algorithm cimport pop_heap, push_heap
from libcpp.utility cimport pair
from libcpp.vector cimport vector

ctypedef pair[double, int] Arc  # (cost, column)

cdef struct Assignment:
    vector[Arc] arcs  # row by row
    vector[size_t] starts  # (rows + 1,) offsets into `arcs`
    vector[int] row_columns  # (rows,) the solution; -1 for an unmatched row, which costs 0
    vector[int] column_rows  # (columns,) its inverse
    vector[double] row_duals  # (rows,)
    vector[double] column_duals  # (columns,)
    vector[double] distances  # (columns,) INFINITY between searches; -INFINITY once settled
    vector[int] predecessors  # (columns,) rows
    vector[int] reached  # columns
    vector[Arc] settled  # (distance, column)
    vector[Arc] heap  # (-distance, column)


cdef inline long long solve_assignment(Assignment* problem, int column_count) except -1 nogil:
    """Fill `row_columns` and `column_rows`, and return the number of arcs that were scanned."""
    cdef int row_count = problem.starts.size() - 1, source, row, column, last_row, last_column
    cdef long long scan_count = 0
    cdef double distance, shortest, offset
    cdef size_t index
    cdef Arc entry
    problem.row_columns.assign(row_count, -1)
    problem.column_rows.assign(column_count, -1)
    problem.row_duals.assign(row_count, 0)
    problem.column_duals.assign(column_count, 0)
    problem.distances.assign(column_count, INFINITY)
    problem.predecessors.resize(column_count)
    for source in range(row_count):
        # Dijkstra's search. A path ends at a free column, or by leaving `last_row` unmatched.
        row, distance, shortest, last_row, last_column = source, 0, INFINITY, source, -1
        while row >= 0:
            offset = distance - problem.row_duals[row]
            if offset < shortest:
                shortest, last_row, last_column = offset, row, -1
            scan_count += problem.starts[row + 1] - problem.starts[row]
            for index in range(problem.starts[row], problem.starts[row + 1]):
                column = problem.arcs[index].second
                distance = offset + problem.arcs[index].first - problem.column_duals[column]
                if distance >= shortest or distance >= problem.distances[column]:
                    continue
                if problem.column_rows[column] < 0:
                    shortest, last_row, last_column = distance, row, column
                    continue
                if problem.distances[column] == INFINITY:
                    problem.reached.push_back(column)
                problem.distances[column], problem.predecessors[column] = distance, row
                problem.heap.push_back(Arc(-distance, column))
                push_heap(problem.heap.begin(), problem.heap.end())
            row = -1
            while row < 0 and not problem.heap.empty() and -problem.heap[0].first < shortest:
                distance, column = -problem.heap[0].first, problem.heap[0].second
                pop_heap(problem.heap.begin(), problem.heap.end())
                problem.heap.pop_back()
                if problem.distances[column] == distance:
                    row, problem.distances[column] = problem.column_rows[column], -INFINITY
                    problem.settled.push_back(Arc(distance, column))
        problem.row_duals[source] = shortest
        for entry in problem.settled:
            problem.column_duals[entry.second] -= shortest - entry.first
            problem.row_duals[problem.column_rows[entry.second]] += shortest - entry.first
        while True:
            column, problem.row_columns[last_row] = problem.row_columns[last_row], last_column
            if last_column >= 0:
                problem.column_rows[last_column] = last_row
            if last_row == source:
                break
            last_row, last_column = problem.predecessors[column], column
        for column in problem.reached:
            problem.distances[column] = INFINITY
        problem.reached.clear()
        problem.settled.clear()
        problem.heap.clear()
    return scan_count
