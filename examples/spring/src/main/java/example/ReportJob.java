package example;

import expset.AddOptions;
import expset.Expset;
import expset.Lease;
import expset.LeaseOptions;
import java.time.Duration;
import java.util.Optional;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;

/** Records how many users are active. Every instance schedules it, and one runs it. */
@Component
class ReportJob {
  private static final Duration TTL = Duration.ofSeconds(30);
  private static final Duration REPORTS_KEPT = Duration.ofHours(1);

  private final Expset sets;
  private final Duration atLeast;

  ReportJob(Expset sets, @Value("${report.at-least}") Duration atLeast) {
    this.sets = sets;
    this.atLeast = atLeast;
  }

  @Scheduled(cron = "${report.cron}")
  void run() throws InterruptedException {
    // The job is over in a moment. Without atLeast, an instance that is late would run it again.
    Optional<Lease> turn = sets.tryLock("jobs", "report", TTL, new LeaseOptions().atLeast(atLeast));
    if (turn.isEmpty()) {
      return;
    }
    try (Lease lease = turn.get()) {
      var report = new AddOptions().value(sets.card("active") + " active");
      sets.touch("reports", Long.toString(lease.token()), REPORTS_KEPT, report);
    }
  }
}
