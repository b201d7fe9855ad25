#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cudawrap.h"
#include "message.h"

struct Kind {
  const char* link_name;
  const char* variable;
  int newest;
  int oldest;
};

static const struct Kind kKinds[] = {
    [CUDAWRAP_CUDART] = {"libcudart.so", "SWITCHCUDART", 13, 12},
    [CUDAWRAP_CUBLAS] = {"libcublas.so", "SWITCHCUBLAS", 13, 12},
    [CUDAWRAP_CUDNN] = {"libcudnn.so", "SWITCHCUDNN", 9, 9},
};

struct Search {
  struct Kind kind; /* With the acceptable versions. */
  bool any_version;
  void* handle;
};

static bool try_file(struct Search* search, const char* path) {
  search->handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
  if (search->handle == NULL) {
    add_error(" %s;", dlerror());
  } else if (dlsym(search->handle, "load_cudart_lib") != NULL) {
    add_error(" %s: refused, since it leads back to the wrapper;", path);
    dlclose(search->handle);
    search->handle = NULL;
  }
  dlerror();
  return search->handle != NULL;
}

static bool try_folder(struct Search* search, const char* folder, const char* below) {
  const struct Kind* kind = &search->kind;
  for (int major = kind->newest; major >= kind->oldest - search->any_version; --major) {
    char path[PATH_MAX];
    struct stat status;
    const int length =
        major < kind->oldest
            ? snprintf(path, sizeof path, "%s%s/%s", folder, below, kind->link_name)
            : snprintf(path, sizeof path, "%s%s/%s.%d", folder, below, kind->link_name, major);
    if (length < PATH_MAX && stat(path, &status) == 0 && try_file(search, path)) return true;
  }
  add_error(" %s%s;", folder, below);
  return false;
}

/* Whether this absolute or relative path names an acceptable version. */
static bool is_wanted(const struct Search* search, const char* path) {
  const char* name = strrchr(path, '/');
  const size_t length = strlen(search->kind.link_name);
  if (name == NULL) return false;
  ++name;
  if (strncmp(name, search->kind.link_name, length) != 0) return false;
  if (name[length] != '.') return name[length] == '\0' && search->any_version;
  const long major = strtol(name + length + 1, NULL, 10);
  return major >= search->kind.oldest && major <= search->kind.newest;
}

struct Loaded {
  const struct Search* search;
  char* paths[8];
  size_t count;
};

static int note_loaded(struct dl_phdr_info* object, size_t size, void* data) {
  (void)size;
  struct Loaded* loaded = data;
  char* path = is_wanted(loaded->search, object->dlpi_name) ? strdup(object->dlpi_name) : NULL;
  if (path != NULL) loaded->paths[loaded->count++] = path;
  return loaded->count == sizeof loaded->paths / sizeof loaded->paths[0];
}

static bool try_loaded(struct Search* search) {
  struct Loaded loaded = {search, {NULL}, 0};
  dl_iterate_phdr(note_loaded, &loaded);
  for (size_t index = 0; index < loaded.count; ++index) {
    if (search->handle == NULL) try_file(search, loaded.paths[index]);
    free(loaded.paths[index]);
  }
  return search->handle != NULL;
}

/* dlopen cannot be left to search: it would answer with a wrapper that has the same soname. */
static bool try_linker_path(struct Search* search) {
  void* program = dlopen(NULL, RTLD_LAZY);
  Dl_serinfo sizes;
  Dl_serinfo* list = dlinfo(program, RTLD_DI_SERINFOSIZE, &sizes) == 0
                         ? calloc(1, sizeof sizes + sizes.dls_size)
                         : NULL;
  if (list == NULL) return false;
  *list = sizes;
  const unsigned count = dlinfo(program, RTLD_DI_SERINFO, list) == 0 ? list->dls_cnt : 0;
  for (unsigned index = 0; index < count && search->handle == NULL; ++index) {
    try_folder(search, list->dls_serpath[index].dls_name, "");
  }
  free(list);
  return search->handle != NULL;
}

/* Every format of ld.so.cache holds its paths as C strings. */
static bool try_linker_cache(struct Search* search) {
  FILE* cache = fopen("/etc/ld.so.cache", "re");
  if (cache == NULL) return false;
  char* path = NULL;
  size_t capacity = 0;
  while (search->handle == NULL && getdelim(&path, &capacity, '\0', cache) > 0) {
    if (path[0] == '/' && is_wanted(search, path)) try_file(search, path);
  }
  free(path);
  fclose(cache);
  add_error(" /etc/ld.so.cache;");
  return search->handle != NULL;
}

static bool try_roots(struct Search* search) {
  const char* roots[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), getenv("CUDA_ROOT"),
                         "/usr/local/cuda"};
  for (size_t index = 0; index < sizeof roots / sizeof roots[0]; ++index) {
    const char* root = roots[index];
    if (root == NULL || root[0] == '\0') continue;
    if (try_folder(search, root, "/lib64") || try_folder(search, root, "/lib")) return true;
  }
  return false;
}

static void try_switch(struct Search* search, const char* given) {
  char path[PATH_MAX];
  struct stat status;
  if (realpath(given, path) == NULL || stat(path, &status) != 0) {
    add_error(" %s: %m;", given);
  } else if (S_ISDIR(status.st_mode)) {
    try_folder(search, path, "");
  } else {
    try_file(search, path);
  }
}

void* cudawrap_open(enum cudawrap_library library, int major) {
  struct Search search = {kKinds[library], major == 0, NULL};
  const char* given = getenv(search.kind.variable);
  clear_error();
  add_error("cannot load %s", search.kind.link_name);
  if (major != 0) {
    search.kind.newest = search.kind.oldest = major;
    add_error(".%d", major);
  }
  add_error("; tried");
  if (given != NULL && given[0] != '\0') {
    try_switch(&search, given);
  } else if (!try_loaded(&search) && !try_linker_path(&search) && !try_linker_cache(&search)) {
    try_roots(&search);
  }
  add_error(" set %s to the real library or its folder", search.kind.variable);
  if (search.handle != NULL) clear_error();
  return search.handle;
}
