"""A one-pass tokeniser for GTF and GFF3, which interns strings and groups features into connected components."""

import numpy as np

from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy
from libcpp.deque cimport deque
from libcpp.string cimport string
from libcpp.vector cimport vector

cdef enum:
    # Flags of an attribute key.
    _LINK = 1  # its values identify a node of the feature graph
    _NAME = 2  # its values can be searched for
    _LIST = 4  # GFF3 separates its values by commas
    _SYMBOL = 8  # it links transcripts that have no gene

cdef enum:
    # Categories of feature type.
    _OTHER, _GENE, _EXON, _CDS, _PART, _IGNORED

cdef enum:
    # The indices of the keys that the tokeniser interprets, as in LEADING_KEYS.
    _ID, _PARENT, _GENE_ID, _TRANSCRIPT_ID, _EXON_ID, _NAME_KEY, _IS_CIRCULAR

LINK, NAME, LIST, SYMBOL = _LINK, _NAME, _LIST, _SYMBOL
GENE, EXON, CDS, PART, IGNORED = _GENE, _EXON, _CDS, _PART, _IGNORED
LEADING_KEYS = ("ID", "Parent", "gene_id", "transcript_id", "exon_id", "Name", "Is_circular")

cdef struct Text:
    const char* start
    const char* end

cdef struct Row:
    int64_t first  # -1 if a coordinate is malformed; `last` is then the index of its text
    int64_t last
    uint32_t line
    int32_t context
    int32_t exon_name
    uint8_t phase

cdef struct Attribute:
    Text text  # with its terminator
    int32_t key  # -1 if it is not kept
    int32_t value

cdef enum:
    # A context is what the lines of one transcript and type share: these fields, then (key, value) pairs.
    _NODE, _SEQUENCE, _SOURCE, _TYPE, _STRAND, _IS_GTF, _HEADER_LENGTH


cdef inline uint64_t hash_bytes(const char* data, size_t length) noexcept nogil:
    cdef uint64_t state = length, word
    while length >= 8:
        memcpy(&word, data, 8)
        state = (state ^ word) * 0x9E3779B97F4A7C15ULL
        state ^= state >> 32
        data += 8
        length -= 8
    word = 0
    while length:
        length -= 1
        word = word << 8 | <uint8_t>data[length]
    state = (state ^ word) * 0x9E3779B97F4A7C15ULL
    return state ^ state >> 32


cdef class _Pool:
    """Distinct byte strings, numbered in order of insertion, in a hash table with linear probing."""

    cdef string data
    cdef vector[size_t] offsets
    cdef vector[int32_t] slots

    def __cinit__(self):
        self.offsets.push_back(0)
        self.slots.assign(1024, -1)

    cdef inline Text get_text(self, int32_t index) noexcept:
        return Text(self.data.data() + self.offsets[index], self.data.data() + self.offsets[index + 1])

    cdef inline size_t find_slot(self, Text text) noexcept:
        cdef size_t length = text.end - text.start, mask = self.slots.size() - 1
        cdef size_t slot = hash_bytes(text.start, length) & mask
        cdef int32_t index = self.slots[slot]
        while index >= 0 and not (
            self.offsets[index + 1] - self.offsets[index] == length
            and memcmp(self.data.data() + self.offsets[index], text.start, length) == 0
        ):
            slot = (slot + 1) & mask
            index = self.slots[slot]
        return slot

    cdef inline int32_t find_index(self, Text text) noexcept:
        return self.slots[self.find_slot(text)]

    cdef int32_t intern_text(self, Text text) except -1:
        cdef size_t slot = self.find_slot(text)
        cdef int32_t index = self.slots[slot], other
        if index < 0:
            index = self.slots[slot] = self.offsets.size() - 1
            self.data.append(text.start, <size_t>(text.end - text.start))
            self.offsets.push_back(self.data.size())
            if 2 * self.offsets.size() > self.slots.size():
                self.slots.assign(2 * self.slots.size(), -1)
                for other in range(index + 1):
                    self.slots[self.find_slot(self.get_text(other))] = other
        return index

    cdef str decode_text(self, int32_t index):
        cdef Text text = self.get_text(index)
        return PyUnicode_DecodeUTF8(text.start, text.end - text.start, "backslashreplace")


cdef inline Text to_text(bytes data) noexcept:
    return Text(<const char*>data, <const char*>data + len(data))


cdef inline bint is_space(char character) noexcept nogil:
    return <uint8_t>character <= 32


cdef inline char to_lower(char character) noexcept nogil:
    return character + 32 if c"A" <= character <= c"Z" else character


cdef inline const char* find_character(const char* start, const char* end, char character) noexcept nogil:
    cdef const char* match = <const char*>memchr(start, character, end - start)
    return match if match else end


cdef inline Text strip_spaces(const char* start, const char* end) noexcept nogil:
    while start < end and is_space(start[0]):
        start += 1
    while start < end and is_space((end - 1)[0]):
        end -= 1
    return Text(start, end)


cdef inline bint is_quoted(Text text) noexcept nogil:
    return text.end - text.start >= 2 and text.start[0] == c'"' and (text.end - 1)[0] == c'"'


cdef inline int64_t parse_coordinate(Text text) noexcept nogil:
    """Return the value of `text`, or -1 unless it has 1 to 12 digits."""
    cdef int64_t value = 0
    if not 0 < text.end - text.start <= 12:
        return -1
    while text.start < text.end:
        if not c"0" <= text.start[0] <= c"9":
            return -1
        value = 10 * value + text.start[0] - 48
        text.start += 1
    return value


cdef inline int parse_hex_digit(char character) noexcept nogil:
    character = to_lower(character)
    return character - 48 if c"0" <= character <= c"9" else character - 87 if c"a" <= character <= c"f" else -1


cdef uint64_t hash_name(Text text) noexcept nogil:
    """Hash a name, ignoring case, a namespace (`GeneID:`), a type prefix (`rna-`) and a version after 6 digits."""
    cdef const char* cursor = text.end
    cdef uint64_t state = 0
    cdef size_t prefix_length
    while cursor > text.start and (cursor - 1)[0] != c":":
        cursor -= 1
    text.start = cursor
    cursor = text.end
    while cursor > text.start and c"0" <= (cursor - 1)[0] <= c"9":
        cursor -= 1
    if cursor - text.start > 6 and (cursor - 1)[0] == c"." and parse_coordinate(Text(cursor - 7, cursor - 1)) >= 0:
        text.end = cursor - 1
    cdef char[11] prefix
    prefix_length = 0
    while text.start < text.end:
        state = (state ^ <uint8_t>to_lower(text.start[0])) * 0x100000001B3ULL + 1
        if prefix_length < 11:
            prefix[prefix_length] = to_lower(text.start[0])
            prefix_length += 1
            if text.start[0] == c"-" and (
                prefix_length == 4 and (memcmp(prefix, b"rna-", 4) == 0 or memcmp(prefix, b"cds-", 4) == 0)
                or prefix_length == 5 and memcmp(prefix, b"gene-", 5) == 0
                or prefix_length == 11 and memcmp(prefix, b"transcript-", 11) == 0
            ):
                state = prefix_length = 0
        text.start += 1
    return state


cdef class FeatureIndex:
    """The features of one file. Call `add_lines` for each chunk and `finish` once, then query it."""

    cdef _Pool keys, strings, contexts, types
    cdef vector[uint8_t] key_flags, type_categories
    cdef list key_names
    cdef object categorise_type
    cdef deque[Row] rows
    cdef vector[int32_t] context, forest  # `forest` is a union-find structure over the indices of `strings`
    cdef string unquoted, unescaped
    cdef vector[Attribute] previous_attributes  # by position in the line; consecutive lines repeat most of them
    cdef object name_hashes, name_components, row_components, row_order
    cdef readonly int64_t line_count
    cdef readonly bint is_at_fasta
    cdef readonly set circular_sequences

    def __init__(self, dict flags_by_key, categorise_type):
        """Keep the attributes in `flags_by_key`. `categorise_type` maps a feature type to its category, or 0."""
        self.keys, self.strings, self.contexts, self.types = _Pool(), _Pool(), _Pool(), _Pool()
        self.key_names = list(dict.fromkeys([*LEADING_KEYS, *flags_by_key]))
        self.categorise_type, self.circular_sequences = categorise_type, set()
        for key in self.key_names:
            encoded_key = key.encode()
            self.keys.intern_text(to_text(encoded_key))
            self.key_flags.push_back(flags_by_key.get(key, 0))

    def __len__(self):
        return self.rows.size()

    def add_lines(self, bytes chunk):
        """Parse complete lines. On `ValueError`, `line_count` is the number of the malformed line."""
        cdef Text text = to_text(chunk)
        cdef const char* line_end
        self.previous_attributes.clear()  # they point into the previous chunk
        while text.start < text.end and not self.is_at_fasta:
            line_end = find_character(text.start, text.end, c"\n")
            self.line_count += 1
            self.add_line(strip_spaces(text.start, line_end))
            text.start = line_end + 1

    cdef int add_line(self, Text line) except -1:
        cdef Text[9] cells
        cdef int cell_count = 0
        cdef const char* cursor = line.start
        cdef const char* cell_end
        if line.start == line.end or line.start[line.start[0] == c'"'] == c"#":
            return 0
        if line.start[0] == c">":
            self.is_at_fasta = True
            return 0
        while cell_count < 9 and cursor < line.end:
            cell_end = find_character(cursor, line.end, c"\t") if cell_count < 8 else line.end
            cells[cell_count] = strip_spaces(cursor, cell_end)
            if cell_count < 8 and is_quoted(cells[cell_count]):
                cells[cell_count] = Text(cells[cell_count].start + 1, cells[cell_count].end - 1)
            cell_count += 1
            cursor = cell_end + 1
        if cell_count < 8:
            content = line.start[:line.end - line.start]
            is_title = self.rows.empty() and cell_count == 1 and b"=" not in content and b"_id" not in content
            if is_title or content.startswith((b"track ", b"browser ")):
                return 0
            raise ValueError(f"this is not GTF or GFF3, whose lines have 9 columns between tabs: it has {cell_count}")

        cdef int32_t feature_type = self.types.intern_text(cells[2])
        if <size_t>feature_type == self.type_categories.size():
            self.type_categories.push_back(self.categorise_type(self.types.decode_text(feature_type).lower()))
        cdef uint8_t category = self.type_categories[feature_type]
        if category == _IGNORED:
            return 0
        cdef Row row = Row(parse_coordinate(cells[3]), parse_coordinate(cells[4]), self.line_count, 0, -1, 3)
        self.context.assign(_HEADER_LENGTH, 0)
        if cell_count == 9:
            self.parse_attributes(cells[8], category, &row)
        cdef int32_t sequence = self.intern_value(cells[0], not self.context[_IS_GTF])
        self.context[_NODE] = self.link_nodes(category, sequence)
        if self.context[_NODE] < 0:
            if category == _CDS or category == _EXON and row.exon_name < 0:
                raise ValueError("column 9 has no transcript_id, gene_id or Parent")
            return 0
        self.context[_SEQUENCE], self.context[_TYPE] = sequence, feature_type
        self.context[_SOURCE] = self.strings.intern_text(cells[1])
        self.context[_STRAND] = self.strings.intern_text(cells[6])
        cursor = <const char*>self.context.data()
        row.context = self.contexts.intern_text(Text(cursor, cursor + 4 * self.context.size()))
        if row.first < 0 or row.last < 0:
            row.last = self.strings.intern_text(cells[3 if row.first < 0 else 4])
            row.first = -1
        if 0 <= parse_coordinate(cells[7]) <= 2:
            row.phase = parse_coordinate(cells[7])
        self.rows.push_back(row)
        return 0

    cdef int parse_attributes(self, Text text, uint8_t category, Row* row) except -1:
        cdef const char* cursor
        cdef const char* key_start
        cdef const char* value_end
        cdef Text value
        cdef int32_t key, exon_name_key = -1
        cdef bint is_gff3, is_cacheable = not is_quoted(text)
        cdef Attribute* previous
        cdef size_t position = 0, length, context_size
        if is_quoted(text):  # by a spreadsheet, which also doubles the inner quotes
            self.unquoted = text.start[1:text.end - text.start - 1].replace(b'""', b'"')
            text = Text(self.unquoted.data(), self.unquoted.data() + self.unquoted.size())
        cursor = text.start
        while True:
            while cursor < text.end and (is_space(cursor[0]) or cursor[0] == c";"):
                cursor += 1
            if cursor >= text.end or cursor[0] == c"#":
                return 0
            if position == self.previous_attributes.size():
                self.previous_attributes.push_back(Attribute(Text(NULL, NULL), -1, -1))
            previous, context_size = &self.previous_attributes[position], self.context.size()
            position += 1
            length = previous.text.end - previous.text.start
            # The first kept attribute is always parsed, since it sets _IS_GTF.
            if (
                0 < length <= <size_t>(text.end - cursor) and context_size > _HEADER_LENGTH
                and memcmp(cursor, previous.text.start, length) == 0
            ):
                cursor += length
                if previous.key >= 0:
                    self.context.push_back(previous.key)
                    self.context.push_back(previous.value)
                continue
            key_start = cursor
            while cursor < text.end and not is_space(cursor[0]) and cursor[0] not in b'=;"':
                cursor += 1
            key = self.keys.find_index(Text(key_start, cursor))
            while cursor < text.end and is_space(cursor[0]):
                cursor += 1
            is_gff3 = cursor < text.end and cursor[0] == c"="
            cursor += is_gff3
            if not is_gff3 and cursor < text.end and cursor[0] == c'"':
                value = Text(cursor + 1, find_character(cursor + 1, text.end, c'"'))
                if value.end == text.end and key >= 0:
                    raise ValueError(f"the value of {self.key_names[key]} has no closing quote")
                cursor = value.end + 1
            else:
                value_end = find_character(cursor, text.end, c";")
                value = strip_spaces(cursor, value_end)
                cursor = value_end
                if is_quoted(value):
                    value = Text(value.start + 1, value.end - 1)
                elif not is_gff3:
                    value = strip_spaces(value.start, find_character(value.start, value.end, c"#"))
            if key < 0 or value.start == value.end:
                if is_cacheable and cursor < text.end and cursor[0] == c";":
                    previous[0] = Attribute(Text(key_start, cursor + 1), -1, -1)
                continue
            if self.context.size() == _HEADER_LENGTH:
                self.context[_IS_GTF] = not is_gff3
            if key == _EXON_ID or (key == _ID or key == _NAME_KEY) and (category == _EXON or category == _PART):
                # These differ on every line, so they stay out of the context. The order is exon_id, ID, Name.
                if category == _EXON and exon_name_key != _EXON_ID and (exon_name_key != _ID or key == _EXON_ID):
                    row.exon_name, exon_name_key = self.intern_value(value, is_gff3), key
                continue
            while value.start < value.end:
                value_end = value.end
                if is_gff3 and self.key_flags[key] & _LIST:
                    value_end = find_character(value.start, value.end, c",")
                self.context.push_back(key)
                self.context.push_back(self.intern_value(strip_spaces(value.start, value_end), is_gff3))
                value.start = value_end + 1
            if is_cacheable and cursor < text.end and cursor[0] == c";" and self.context.size() == context_size + 2:
                if key != _ID and key != _NAME_KEY:  # their meaning depends on `category`
                    previous[0] = Attribute(Text(key_start, cursor + 1), key, self.context.back())

    cdef int32_t intern_value(self, Text text, bint is_escaped) except -1:
        if is_escaped and find_character(text.start, text.end, c"%") < text.end:
            self.unescaped.clear()
            while text.start < text.end:
                if (
                    text.start[0] == c"%" and text.end - text.start > 2
                    and parse_hex_digit(text.start[1]) >= 0 and parse_hex_digit(text.start[2]) >= 0
                ):
                    self.unescaped.push_back(16 * parse_hex_digit(text.start[1]) + parse_hex_digit(text.start[2]))
                    text.start += 3
                else:
                    self.unescaped.push_back(text.start[0])
                    text.start += 1
            text = Text(self.unescaped.data(), self.unescaped.data() + self.unescaped.size())
        return self.strings.intern_text(text)

    cdef int32_t link_nodes(self, uint8_t category, int32_t sequence) except -2:
        """Unite the identifiers in `context`, and return one of them, or -1 if there is none."""
        cdef int32_t node = -1, key, value, symbol = -1
        cdef int32_t[4] identifiers = [-1, -1, -1, -1]  # by key, from _ID to _TRANSCRIPT_ID
        cdef size_t offset
        while self.forest.size() < self.strings.offsets.size():
            self.forest.push_back(self.forest.size())
        for offset in range(_HEADER_LENGTH, self.context.size(), 2):
            key, value = self.context[offset], self.context[offset + 1]
            if key <= _TRANSCRIPT_ID:
                identifiers[key] = value
            if key == _IS_CIRCULAR and self.strings.decode_text(value).lower() == "true":
                self.circular_sequences.add(self.strings.decode_text(sequence))
            if self.key_flags[key] & _SYMBOL and symbol < 0:
                symbol = value
            if self.key_flags[key] & _LINK and not (
                key == _ID and category == _CDS or key == _PARENT and category == _GENE
            ):
                node = self.unite_nodes(node, value)
        if node < 0:
            node = identifiers[_ID]
        if node >= 0 and symbol >= 0 and category != _GENE and identifiers[_PARENT] < 0 and (
            identifiers[_GENE_ID] < 0 or identifiers[_GENE_ID] == identifiers[_TRANSCRIPT_ID]
        ):
            self.unite_nodes(node, symbol)
        return node

    cdef inline int32_t find_root(self, int32_t node) noexcept:
        while self.forest[node] != node:
            self.forest[node] = self.forest[self.forest[node]]
            node = self.forest[node]
        return node

    cdef inline int32_t unite_nodes(self, int32_t node, int32_t other) noexcept:
        """Unite the sets of `node` and `other`, and return `node`, or `other` if `node` is -1."""
        if node < 0:
            return other
        cdef int32_t root = self.find_root(node)
        self.forest[self.find_root(other)] = root
        return node

    def finish(self):
        """Sort the rows and the names by component."""
        cdef vector[uint64_t] hashes
        cdef vector[int32_t] components, context_components
        cdef vector[int32_t] last_component = vector[int32_t](self.strings.offsets.size(), -1)
        cdef const int32_t* context
        cdef Text text
        cdef Py_ssize_t index, offset
        cdef int32_t component, value
        for index in range(<Py_ssize_t>self.contexts.offsets.size() - 1):
            text = self.contexts.get_text(index)
            context = <const int32_t*>text.start
            component = self.find_root(context[_NODE])
            context_components.push_back(component)
            for offset in range(_HEADER_LENGTH, (text.end - text.start) // 4, 2):
                value = context[offset + 1]
                if self.key_flags[context[offset]] & _NAME and last_component[value] != component:
                    last_component[value] = component
                    hashes.push_back(hash_name(self.strings.get_text(value)))
                    components.push_back(component)
        cdef uint64_t[::1] hash_array = np.empty(hashes.size(), np.uint64)
        cdef int32_t[::1] component_array = np.empty(hashes.size(), np.int32)
        cdef int32_t[::1] row_components = np.empty(self.rows.size(), np.int32)
        for index in range(<Py_ssize_t>hashes.size()):
            hash_array[index], component_array[index] = hashes[index], components[index]
        for index in range(<Py_ssize_t>self.rows.size()):
            row_components[index] = context_components[self.rows[index].context]
        order = np.argsort(hash_array)
        self.name_hashes, self.name_components = np.asarray(hash_array)[order], np.asarray(component_array)[order]
        self.row_order = np.argsort(row_components, kind="stable").astype(np.int32)
        self.row_components = np.asarray(row_components)[self.row_order]

    def find_components(self, str name):
        """Return a superset of the components that have `name`, as `hash_name` compares names."""
        encoded_name = name.encode(errors="replace")
        key = np.uint64(hash_name(to_text(encoded_name)))
        start, end = self.name_hashes.searchsorted(key), self.name_hashes.searchsorted(key, "right")
        return sorted(set(self.name_components[start:end].tolist()))

    def list_features(self, int32_t component):
        """Return `(sequence, source, type, strand, is_gtf, attributes, segments)` for each context of `component`.

        A segment is `(first, last, phase, exon name, line)`. If a coordinate is malformed, `first` is -1 and the
        exon name is the malformed text. An absent phase is 3.
        """
        cdef const int32_t[::1] row_order = self.row_order
        cdef Py_ssize_t start, end, index, offset
        cdef const int32_t* context
        cdef Text text
        cdef Row row
        cdef dict features = {}, attributes
        start, end = self.row_components.searchsorted(np.array([component, component + 1], np.int32))
        for index in range(start, end):
            row = self.rows[row_order[index]]
            feature = features.get(row.context)
            if feature is None:
                text = self.contexts.get_text(row.context)
                context, attributes = <const int32_t*>text.start, {}
                for offset in range(_HEADER_LENGTH, (text.end - text.start) // 4, 2):
                    values = attributes.setdefault(self.key_names[context[offset]], [])
                    values.append(self.strings.decode_text(context[offset + 1]))
                feature = features[row.context] = (
                    self.strings.decode_text(context[_SEQUENCE]),
                    self.strings.decode_text(context[_SOURCE]),
                    self.types.decode_text(context[_TYPE]).lower(),
                    self.strings.decode_text(context[_STRAND]),
                    context[_IS_GTF] != 0,
                    attributes,
                    [],
                )
            if row.first < 0:
                row.exon_name = row.last
            exon_name = self.strings.decode_text(row.exon_name) if row.exon_name >= 0 else ""
            feature[6].append((row.first, row.last, row.phase, exon_name, row.line))
        return list(features.values())
