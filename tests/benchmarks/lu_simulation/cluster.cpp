#include "tests/benchmarks/lu_simulation/cluster.hpp"

#include <fmt/core.h>

#include <cmath>
#include <utility>

namespace caldgemm::simulation {
namespace {

// RingBroadcast needs only a rank and a size.
class RingPosition : public Communicator {
 public:
  using Communicator::Communicator;

  void exchange(std::span<const Message> /*sends*/, std::span<const Message> /*receives*/) override {}
  void broadcast(int /*root*/, std::span<std::byte> /*bytes*/) override {}

 protected:
  void all_gather_in_place(std::span<std::byte> /*bytes*/) override {}
};

// A message from the host to itself passes `links` both ways, as one to a peer and one from a peer would.
s4u::Host* attach_host(s4u::NetZone& zone, const std::string& name,
                       const std::vector<const s4u::Link*>& links) {
  s4u::Host* const host = zone.create_host(name, 1.0)->seal();
  std::vector<s4u::LinkInRoute> route;
  route.reserve(2 * links.size());
  for (const s4u::Link* link : links) route.emplace_back(link, s4u::LinkInRoute::Direction::UP);
  zone.add_route(host->get_netpoint(), nullptr, nullptr, nullptr, route, true);
  for (const s4u::Link* link : links) route.emplace_back(link, s4u::LinkInRoute::Direction::DOWN);
  zone.add_route(host->get_netpoint(), host->get_netpoint(), nullptr, nullptr, route, false);
  return host;
}

}  // namespace

bool SimulatedEvent::is_complete() const {
  return stream == nullptr || stream->completed_count_ >= command_count;
}

void SimulatedEvent::wait() const {
  if (is_complete()) return;
  const s4u::SemaphorePtr completion = s4u::Semaphore::create(0);
  stream->waiters_.emplace(command_count, completion);
  completion->acquire();
}

SimulatedStream::SimulatedStream(s4u::Host* host) {
  const auto run_commands = [this] {
    for (;;) {
      while (commands_.empty()) has_commands_->acquire();
      commands_.front()();
      commands_.pop_front();
      ++completed_count_;
      while (!waiters_.empty() && waiters_.begin()->first <= completed_count_)
        waiters_.extract(waiters_.begin()).mapped()->release();
    }
  };
  s4u::Actor::create("stream", host, run_commands)->daemonize();
}

SimulatedEvent SimulatedStream::submit(std::function<void()> command) {
  commands_.push_back(std::move(command));
  const SimulatedEvent event = record();
  if (commands_.size() == 1) has_commands_->release();
  return event;
}

void SimulatedStream::wait(const SimulatedEvent& event) {
  if (event.stream != this && !event.is_complete()) submit([event] { event.wait(); });
}

SimulatedRank::SimulatedRank(Cluster& cluster, GridCoordinate position, s4u::NetZone& zone)
    : coordinate(position), cluster_(cluster) {
  const ClusterOptions& options = cluster.options;
  const std::string name = fmt::format("{},{}", position.row, position.col);
  const s4u::Link* pcie = zone.create_split_duplex_link("pcie " + name, options.pcie_rate)
                              ->set_latency(options.latency / 2)
                              ->seal();
  const s4u::Link* port = zone.create_split_duplex_link("port " + name, options.port_rate)->seal();
  host = attach_host(zone, "device " + name, {pcie});
  network_host_ = attach_host(zone, "network " + name, {pcie, port});
}

void SimulatedRank::run_update(double seconds) {
  is_updating_ = true;
  s4u::this_actor::sleep_for(seconds);
  while (update_delay_ > 0) s4u::this_actor::sleep_for(std::exchange(update_delay_, 0));
  is_updating_ = false;
}

void SimulatedRank::run_kernel(const KernelTime& time) {
  if (is_updating_) update_delay_ += time.update_delay;
  s4u::this_actor::sleep_for(is_updating_ ? time.during_update : time.alone);
}

void SimulatedRank::upload(double bytes) const {
  s4u::Comm::sendto(cluster_.memory, host, std::llround(bytes));
}

void SimulatedRank::wait_for_column() const {
  if (cluster_.options.simulated_rows > 1) cluster_.column_barriers[coordinate.col]->wait();
}

// The exchange is symmetric, so one flow for the peers on this node and one for the others stand for its
// messages.
void SimulatedRank::exchange_in_column(double bytes_per_peer) const {
  const int peer_count = cluster_.options.p - 1;
  int remote_count = 0;
  for (int row = 0; row <= peer_count; ++row)
    remote_count += cluster_.get_node({row, coordinate.col}) != cluster_.get_node(coordinate) ? 1 : 0;
  wait_for_column();
  std::vector<s4u::CommPtr> flows;
  for (const auto& [endpoint, count] :
       {std::pair{network_host_, remote_count}, {host, peer_count - remote_count}}) {
    if (count > 0)
      flows.push_back(s4u::Comm::sendto_async(endpoint, endpoint, std::llround(bytes_per_peer * count)));
  }
  for (const s4u::CommPtr& flow : flows) flow->wait();
}

// A binomial tree.
void SimulatedRank::broadcast_pivots(int root) const {
  const ClusterOptions& options = cluster_.options;
  if (coordinate.col != root) {
    has_pivots_->acquire();
    return s4u::this_actor::sleep_for(std::ceil(std::log2(options.q)) * options.latency);
  }
  for (int col = 0; col < options.q; ++col) {
    if (col != root) cluster_.ranks[coordinate.row * options.q + col].has_pivots_->release();
  }
}

// The first chunk and the last are messages of their own, and one flow stands for those between them. Without
// buffering, the pipeline stalls until all ranks have joined it.
void SimulatedRank::broadcast_panel(int root, int64_t bytes) const {
  const ClusterOptions& options = cluster_.options;
  const RingBroadcast ring(RingPosition(coordinate.col, options.q), root, bytes, shared_buffer_bytes);
  const int64_t chunk_bytes = std::min(ring.chunk_bytes, bytes / 2);
  if (!options.buffers_sends) cluster_.row_barriers[coordinate.row]->wait();
  const SimulatedRank& successor = cluster_.ranks[coordinate.row * options.q + ring.successor.value_or(0)];
  if (ring.predecessor) has_first_chunk_->acquire();
  if (ring.successor) {
    send_to_column(*ring.successor, chunk_bytes);
    successor.has_first_chunk_->release();
    send_to_column(*ring.successor, bytes - 2 * chunk_bytes);
  }
  if (ring.predecessor) has_last_chunk_->acquire();
  if (ring.successor) {
    send_to_column(*ring.successor, chunk_bytes);
    successor.has_last_chunk_->release();
  }
}

void SimulatedRank::send_to_column(int col, int64_t bytes) const {
  const SimulatedRank& receiver = cluster_.ranks[coordinate.row * cluster_.options.q + col];
  const bool is_local = cluster_.get_node(coordinate) == cluster_.get_node(receiver.coordinate);
  if (bytes > 0)
    s4u::Comm::sendto(is_local ? host : network_host_, is_local ? receiver.host : receiver.network_host_,
                      bytes);
}

Cluster::Cluster(const ClusterOptions& cluster_options) : options(cluster_options) {
  s4u::NetZone& zone = *s4u::create_star_zone("cluster");
  memory = zone.create_host("memory", 1.0)->seal();
  for (int row = 0; row < options.simulated_rows; ++row) {
    row_barriers.push_back(s4u::Barrier::create(options.q));
    for (int col = 0; col < options.q; ++col) ranks.emplace_back(*this, GridCoordinate{row, col}, zone);
  }
  for (int col = 0; col < options.q; ++col)
    column_barriers.push_back(s4u::Barrier::create(options.simulated_rows));
  zone.seal();
}

double Cluster::estimate_reduction_seconds(double bytes) const {
  constexpr int radix = 4;
  double seconds = 0;
  for (int stride = 1; stride < options.p; stride *= radix)
    seconds += options.latency + std::min(radix - 1, (options.p - 1) / stride) * bytes / options.port_rate;
  return seconds;
}

}  // namespace caldgemm::simulation
