#include "tools/norm-run/array_file.h"

#include "tools/norm-run/npy.h"
#include "tools/norm-run/npz.h"
#include "tools/norm-run/safetensors.h"

NormStatus arrayFileParse(const char *bytes, size_t size, const ArrayRequest *request,
                          Array *out_array) {
  if (npyMatches(bytes, size) && request->name)
    return normStatusCreate(NORM_INVALID_ARGUMENT,
                            "a .npy file holds one array, which has no name; leave out ':%s'",
                            request->name);
  if (npyMatches(bytes, size))
    return npyParse(bytes, size, request->element, out_array);
  if (npzMatches(bytes, size))
    return npzParse(bytes, size, request, out_array);
  if (safetensorsMatches(bytes, size))
    return safetensorsParse(bytes, size, request, out_array);
  return DAMAGED("not a .npy, .npz or .safetensors file");
}
