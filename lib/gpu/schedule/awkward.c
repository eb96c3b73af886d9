// The cost of work whose operands run different ways or in narrow vectors, with a box or without.
// It takes as long as the slowest of three: its traffic, its instructions, and the round trips to
// memory of the bytes that it has under way.
#include "lib/gpu/schedule/trial.h"

#include "lib/support/integer.h"

// How much more than its own bytes a stream costs memory, as a factor. A store suffers more from
// short runs than a load, above all where it fills only a part of a sector.
static double runsFactor(const Trial *t, const Stream *stream, const Route *route, bool crosses) {
  const AwkwardFigures *k = &t->k->awkward;
  double size = (double)stream->elementBytes, run = (double)route->run * size;
  double factor = 1 + beneath(k->run, run, INFINITY) +
                  (stream->isStore ? k->storeSectorLoss : k->loadSectorLoss) *
                      fmax(t->k->sectorBytes / run - 1, 0);
  if (stream->isStore && (double)route->alignment * size < VECTOR_BYTES)
    factor += k->skewedStoreBytes / fmax(run, t->k->fetchedBytes);
  // Edges align a row's own vectors, but not those that cross it.
  bool hasEdges = t->f.geometry.edgeCount > 0;
  int64_t width = route->isRelayed ? route->width
                  : crosses        ? (hasEdges ? 1 : route->alignment)
                                   : minInt(route->own, hasEdges ? route->own : route->alignment);
  double pieces = fmax(VECTOR_BYTES / ((double)width * size) - 1, 0);
  if (crosses)
    return factor + k->crossedPieceLoss * pieces + k->relayLoss +
           (hasEdges ? k->crossedEdgeLoss : 0);
  return factor + k->pieceLoss * pieces + (route->isRelayed ? k->relayLoss : 0);
}

// The same for its requests to the caches, one for each line that an instruction of a warp meets.
static double requestsFactor(const Trial *t, const Box *box, const Stream *stream,
                             const Route *route, bool crosses) {
  const AwkwardFigures *k = &t->k->awkward;
  double size = (double)stream->elementBytes, line = t->k->line.limit;
  double piece = (double)(route->isRelayed || crosses ? route->run : route->piece) * size;
  double request = !stream->isStore  ? k->loadRequestBytes
                   : stream->isStray ? k->storeRequestBytes
                                     : k->denseRequestBytes;
  double factor = request / fmin(piece, line);
  // Threads that reach past the end of a crossing go on somewhere else.
  int64_t length =
      crosses && stream->chainLength ? box->streams->sides[stream->chain[0]].likely : UNBOUNDED;
  if (t->f.geometry.layout.threads[geometryCrossing(t->plan)] <= length)
    return factor;
  request = stream->isStore ? k->crossedRequestBytes : k->loadRequestBytes;
  return fmax(factor, request / fmin((double)length * size, line));
}

static void addStream(const Trial *t, const Box *box, const Stream *stream, Streaming *all) {
  Route route = boxRoute(t->plan, t->s, box, stream);
  bool crosses = !t->s->box && planCrosses(t->plan, stream->access);
  all->bytes += stream->bytes;
  all->sectors += stream->bytes * runsFactor(t, stream, &route, crosses);
  all->requests += stream->bytes * requestsFactor(t, box, stream, &route, crosses);
  all->skewedLoads +=
      !stream->isStore && !route.isRelayed && route.alignment * stream->elementBytes < VECTOR_BYTES;
  if (!route.isRelayed)
    return;
  int64_t slots = route.run / route.width + (route.width > route.alignment ? 2 * route.width : 0);
  all->local += stream->bytes / (double)(stream->elementBytes * gcdInt(route.own, route.alignment));
  all->slots += ceil((double)slots * (double)route.runs / t->threads) / t->elements;
  *(stream->isStore ? &all->relaysStores : &all->relaysLoads) = true;
}

Streaming awkwardStreaming(const Trial *t) {
  const Streams *streams = geometryStreams(t->plan);
  Streaming all = {.requests = t->k->awkward.scatteredBytes * streams->scatteredLoads};
  Box box = t->s->box ? t->f.geometry.box : boxOf(t->plan, streams, t->s);
  for (size_t i = 0; i < streams->all.count; i++)
    addStream(t, &box, &streams->all.items[i], &all);
  return all;
}

// A relay holds an address and a vector for each slot, and in a loop it holds them throughout.
static double registerLoss(const Trial *t, const Streaming *streaming) {
  const AwkwardFigures *k = &t->k->awkward;
  const Schedule *s = t->s;
  double loss = k->slotLoss * streaming->slots + above(k->slots, t->elements * streaming->slots) +
                above(k->localAccesses, t->elements * streaming->local);
  if (s->box && !scheduleIsResident(s) && t->plan->part->levelCount)
    loss += above(k->loopRegisters, (double)t->f.registers);
  if (scheduleIsResident(s) && t->plan->isTransposed)
    loss += above(s->cluster > 1 ? k->clusterSkewedLoads : k->skewedLoads,
                  (double)(s->unroll * streaming->skewedLoads));
  return loss;
}

// Of the partial results that clusters send, and of blocks that each start for one kept row.
static double fixedTime(const Trial *t) {
  const AwkwardFigures *k = &t->k->awkward;
  const Schedule *s = t->s;
  const Plan *plan = t->plan;
  double warps =
      fmin((plan->isTransposed ? t->threads : (double)s->threads) / t->lanes, (double)s->threads);
  double rows = t->f.steps * (double)(s->rows * (plan->isTransposed ? s->vector : 1));
  double sent = s->cluster > 1 ? rows * fmax(warps, 1) * (double)(s->cluster * s->cluster) *
                                     plan->reductionCount
                               : 0;
  double kept = plan->part->walker && !planTilesKept(plan)
                    ? (double)t->work->rowSteps / t->work->walkedSteps
                    : 0;
  return (k->sentTime * sent + k->keptRowTime * kept / t->resident) / t->processors;
}

static double roundTripsTime(const Trial *t) {
  double underWay = t->f.blockBytes * fmin(t->resident * t->processors, t->f.blocks);
  double passes = scheduleIsResident(t->s) ? 1 : t->work->loopedPasses;
  return t->k->awkward.roundTripTime * t->work->bytes * passes / underWay;
}

// What a phase loads besides its streams are earlier results, which the caches have.
static double trafficFactor(const Trial *t, const Streaming *streaming) {
  double all = fmax((double)(t->work->elementBytes + t->plan->storedBytes), streaming->bytes);
  double others = (all - streaming->bytes) / (t->plan->part->isPhase ? t->k->cacheSpeedup : 1);
  return (fmax(streaming->sectors, streaming->requests) + others) / all;
}

Losses awkwardLosses(const Trial *t, const Streaming *streaming, const Losses *plain) {
  const AwkwardFigures *k = &t->k->awkward;
  const Workload *work = t->work;
  bool hasPasses = t->s->kind == SCHEDULE_SPLIT && work->loopedPasses > 1;
  Losses losses = {
      .of = {[CAUSE_SHAPE] = k->shapeWeight * plain->of[CAUSE_SHAPE] + trialStridingLoss(t),
             [CAUSE_FLIGHT] = k->flightWeight * plain->of[CAUSE_FLIGHT] +
                              k->loneBlockLoss / (t->resident * t->resident),
             [CAUSE_REREADS] = k->rereadWeight * plain->of[CAUSE_REREADS],
             [CAUSE_EXCHANGE] =
                 k->exchangeWeight * plain->of[CAUSE_EXCHANGE] + (hasPasses ? k->splitLoss : 0),
             [CAUSE_REGISTERS] = plain->of[CAUSE_REGISTERS] + registerLoss(t, streaming)},
      .issueShare = plain->issueShare * (t->s->box ? k->boxIssueWeight : k->issueWeight)};
  double factor = 1;
  for (int cause = 0; cause < CAUSE_COUNT; cause++)
    factor += losses.of[cause];
  double launch = t->k->launchTime,
         stored = (double)t->plan->storedBytes / (double)work->elementBytes;
  double moving = (t->floorTime - launch) * (1 + stored) / 2, copy = launch + moving;
  double traffic = trafficFactor(t, streaming);
  double memory = (launch + moving * traffic) * factor;
  double waiting = fmax(memory + fixedTime(t), roundTripsTime(t));
  double time = fmax(waiting, launch + losses.issueShare * t->floorTime);
  losses.of[CAUSE_SEGMENTS] = memory / copy - factor;
  losses.of[CAUSE_LATENCY] = (waiting - memory) / copy;
  losses.of[CAUSE_ARITHMETIC] = (time - waiting) / copy;
  losses.total = time / copy - 1;
  return losses;
}
