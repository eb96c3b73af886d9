// The archives of LLVM, libstdc++ and libgcc call two functions that glibc 2.34 lacks. These
// definitions are local to libnorm, so that it loads there wherever it was built.
#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

#if __GLIBC_PREREQ(2, 36)
// Only the names of temporary files and std::random_device draw on this.
uint32_t arc4random(void) {
  uint32_t value = 0;
  (void)getentropy(&value, sizeof value);
  return value;
}
#endif

#if __GLIBC_PREREQ(2, 35)
typedef struct Search {
  uintptr_t address;
  struct dl_find_object *result;
} Search;

// NOLINTBEGIN(performance-no-int-to-ptr)
static int visitObject(struct dl_phdr_info *object, size_t size, void *data) {
  (void)size;
  const Search *search = data;
  struct dl_find_object found = {0};
  for (int i = 0; i < object->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
    uintptr_t start = object->dlpi_addr + segment->p_vaddr;
    if (segment->p_type == PT_GNU_EH_FRAME)
      found.dlfo_eh_frame = (void *)start;
    if (segment->p_type == PT_LOAD && search->address - start < segment->p_memsz) {
      found.dlfo_map_start = (void *)start;
      found.dlfo_map_end = (void *)(start + segment->p_memsz);
    }
  }
  if (!found.dlfo_map_end)
    return false;
  *search->result = found;
  return true;
}
// NOLINTEND(performance-no-int-to-ptr)

// The unwinder asks this for the table of the code at `address`.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
int _dl_find_object(void *address, struct dl_find_object *result) {
  return dl_iterate_phdr(visitObject, &(Search){(uintptr_t)address, result}) ? 0 : -1;
}
#endif
