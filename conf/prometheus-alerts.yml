# Alerts for the job `roicast` of prometheus.yml.
groups:
  - name: roicast
    rules:
      - alert: RoicastDown
        expr: up{job="roicast"} == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"

      - alert: RoicastNoFrames
        expr: roicast_source_state{state="streaming"} == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "The camera of {{ $labels.instance }} is stalled or away"

      # The counter shows a rule that was raised and cleared between two scrapes.
      - alert: RoicastRuleRaised
        expr: roicast_rule_raised == 1 or increase(roicast_rule_raises_total[1m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Rule {{ $labels.rule }} is or was just raised on {{ $labels.instance }}"

      - alert: RoicastLosingFrames
        expr: increase(roicast_dropped_frames_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is losing frames: {{ $labels.cause }}"

      - alert: RoicastLosingClips
        expr: increase(roicast_clips_total{result="lost"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not save a clip; its log says why"

      - alert: RoicastBrokerAway
        expr: roicast_output_connected == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Output {{ $labels.output }} of {{ $labels.instance }} has no broker"

      - alert: RoicastReloadRefused
        expr: roicast_last_reload_successful == 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its configuration, and would not start on it"
