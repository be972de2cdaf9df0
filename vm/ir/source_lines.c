/* A site's offset is the position of its line in a table. */
#include "vm/ir/source_lines.h"

typedef struct {
    tsvm_source_map map;
    TSVM_ARRAY(tsvm_source_line) lines;
} line_table;

static int64_t locate(const tsvm_source_map *map, uint32_t file, uint32_t offset,
                      tsvm_text *file_name, tsvm_text *line_text) {
    (void)file;
    const tsvm_source_line *found = &((const line_table *)map)->lines.items[offset];
    tsvm_text_add(file_name, found->file, strlen(found->file));
    tsvm_text_add(line_text, found->text, strlen(found->text));
    return found->line;
}

static void free_line_table(tsvm_source_map *map) {
    tsvm_free(((line_table *)map)->lines.items);
    tsvm_free(map);
}

tsvm_status *tsvm_program_add_line(tsvm_program *program, tsvm_source_line line,
                                   tsvm_site_entry entry, tsvm_site *out) {
    line_table *table = (line_table *)program->source_map;
    if (!table) {
        TSVM_TRY(tsvm_alloc_zeroed(1, sizeof *table, &table));
        table->map = (tsvm_source_map){.locate = locate, .free = free_line_table};
        program->source_map = &table->map;
    }
    entry.offset = (uint32_t)table->lines.count;
    TSVM_TRY(TSVM_PUSH(&table->lines, line));
    return tsvm_program_add_site(program, entry, out);
}
