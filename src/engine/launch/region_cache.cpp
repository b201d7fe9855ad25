#include "engine/launch/region_cache.h"

namespace softwarp::engine {

Region RegionCache::search(uint64_t address) {
  for (const Region& region : recent_) {
    if (holds(region, address)) return region;
  }
  return recent_[searches_++ % kEntries] = grid_->find_region(address);
}

}  // namespace softwarp::engine
