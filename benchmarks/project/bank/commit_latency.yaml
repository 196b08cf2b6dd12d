workflows:
  commit_latency:
    tasks:
      - session: m_card_feed
        batch_size: 1
