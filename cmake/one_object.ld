/* The names and headers of a section for each function would be a third of the runtime's archive. */
SECTIONS { .text 0 : { *(.text .text.*) } }
